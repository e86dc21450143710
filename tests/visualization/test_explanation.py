def test_markup_and_control_characters_are_rendered_as_text(rater):
    explanation = rater.explain("Rude staff <script>x</script> [red]\x1b[2J")
    assert "<script>" not in explanation._repr_html_()
    assert "Rude staff &lt;script&gt;" in explanation._repr_html_()
    assert "[red]" in repr(explanation)
    assert "\x1b" not in repr(explanation)


def test_explanation_shows_evidence_or_a_placeholder(rater):
    explanation = rater.explain("Lovely staff, tiny room.")
    for output in (repr(explanation), explanation._repr_html_()):
        assert "+ Lovely staff" in output
        assert "− tiny room." in output
        assert "not mentioned" in output
    assert "no words to rate" in rater.explain("")._repr_html_()
