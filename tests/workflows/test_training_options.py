import pytest

from aspectra import AspectraError, Rater, train, train_vectors
from aspectra.workflows.training_options import load_initial_model


@pytest.mark.parametrize(
    ("workflow", "parameter", "value"),
    [
        (train, "network", "comprehension"),
        (train, "settings", {"width": 8}),
        (train, "encoder", "encoder-directory"),
        (train, "sentiment_model", "model-directory"),
        (train_vectors, "network", "sentence-cnn"),
        (train_vectors, "settings", {"dimensions": 8}),
    ],
)
def test_init_rejects_architecture_parameter(model, unseen, workflow, parameter, value):
    with pytest.raises(AspectraError, match=rf"`init` keeps .* Leave out `{parameter}`\.") as error_info:
        workflow(unseen, init=model, **{parameter: value})
    assert error_info.value.parameters == {"init": model, parameter: value}


def test_init_accepts_its_own_network_and_empty_settings(rater):
    assert load_initial_model(rater, Rater, "fast", settings={}) is rater


@pytest.mark.parametrize(("workflow", "minimum"), [(train, 1), (train_vectors, 0)])
def test_epochs_below_minimum_are_rejected(unseen, workflow, minimum):
    with pytest.raises(AspectraError, match=rf"`epochs` is {minimum - 1}\. Give {minimum} or more"):
        workflow(unseen, "review", epochs=minimum - 1)
