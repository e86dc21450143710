import pytest

from aspectra.data.aspects_file import read_aspects_file
from aspectra.errors import AspectraError
from aspectra.schema.aspects import MAX_ASPECTS, Aspect, AspectsConfig
from aspectra.schema.scale import Scale


def test_aspects_file_is_parsed_and_round_trips_through_json(tmp_path):
    path = tmp_path / "aspects.toml"
    path.write_text(
        '[aspects.rooms]\nkeywords = ["bed", "room service"]\nscale = [1, 5]\nmissing = 0\n'
        '[aspects.food]\ncolumn = "F&B"\nmissing = [0, -1]\n[aspects.wifi]\ncolumn = false\n'
        '[overall]\ncolumn = "stars"\nscale = [1, 5, 0.5]\n',
        encoding="utf-8-sig",
    )
    config = read_aspects_file(path)
    assert config.aspects == (
        Aspect(
            name="rooms", column="rooms", keywords=("bed", "room service"), scale=Scale(low=1, high=5), missing=(0,)
        ),
        Aspect(name="food", column="F&B", missing=(0, -1)),
        Aspect(name="wifi", column=None),
    )
    assert config.overall == Aspect(name="overall", column="stars", scale=Scale(low=1, high=5, step=0.5))
    assert AspectsConfig.model_validate_json(config.model_dump_json()) == config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no aspects"),
        ("[aspects.a", "not valid TOML"),
        ("[aspect.a]", "unknown key 'aspect'. Did you mean 'aspects'"),
        ("aspects = ['a']", "must be a table"),
        ("[aspects.a]\nkeyword = []", r"\[aspects.a\] has the unknown key 'keyword'. Did you mean 'keywords'"),
        ("[aspects.a]\nkeywords = 'bed'", "Give a list of words"),
        ("[aspects.a]\ncolumn = true", "or false"),
        ("[aspects.a]\ncolumn = ''", "empty column"),
        ("[aspects.a]\nscale = [5]", r"\[low, high\]"),
        ("[aspects.a]\nscale = [5, 1]", r"\[aspects.a\]: .* low to high"),
        ("[aspects.a]\n[aspects.A]", "used twice"),
        ("[aspects.a]\n[overall]\nkeywords = []", "unknown key 'keywords'"),
        ("[aspects.a]\n[overall]\ncolumn = 'A'", "both an aspect and the overall"),
        ("".join(f"[aspects.a{index}]\n" for index in range(MAX_ASPECTS + 1)), "257 aspects"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_aspects_file_error_names_file_and_cause(tmp_path, text, message):
    path = tmp_path / "aspects.toml"
    path.write_text(text)
    with pytest.raises(AspectraError, match=rf"aspects\.toml.*{message}"):
        read_aspects_file(path)
