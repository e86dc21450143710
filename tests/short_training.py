"""Shorter training, for the tests and for the scripts that they launch."""


def shorten_opinion_stage(monkeypatch):
    """Use fewer derived sentences and steps, which suffice for the synthetic reviews."""
    monkeypatch.setattr("aspectra.training.augmentation._MIN_COUNT", 250)
    monkeypatch.setattr("aspectra.networks.fast._OPINION_STEPS", 500)
