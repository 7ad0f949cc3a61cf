"""DMN files as people have them: imports, encodings, damage and great size."""

import random
import re

import pytest

import rulelang
from rulelang.errors import Source
from rulelang.importers.conversion import convert_source

from support import command
from support.dmn import Models, decision, given, item, knowledge, model, table, tag

BASE = model(
    item("tAge", "number", "[0..120]"),
    given("Age", "tAge"),
    decision("Adult", "Age >= 18", "Age"),
    namespace="base",
)


def from_text(text):
    return convert_source(Source("a.dmn", text), None, None, False)


def importing(location):
    link = tag("import", name="the base", namespace="base", locationURI=location)
    return model(link, decision("Minor", "not(the base.Adult)", "base#Adult"))


def test_an_import_is_only_a_file_beside_the_model(tmp_path):
    (tmp_path / "base.dmn").write_text(BASE)
    (folder := tmp_path / "inner").mkdir()
    (folder / "a.dmn").write_text(importing("../base.dmn"))
    (folder / "link.dmn").symlink_to(tmp_path / "base.dmn")
    with pytest.raises(rulelang.RuleError, match="no file beside the model"):
        rulelang.convert(folder / "a.dmn")
    (folder / "any name.dmn").write_text(BASE)
    assert dict(rulelang.convert(folder / "a.dmn").rules.run({"Age": 17})) == {"Minor": True}
    (folder / "copy.dmn").write_text(BASE)
    with pytest.raises(rulelang.RuleError, match=r"each of any name\.dmn, copy\.dmn"):
        rulelang.convert(folder / "a.dmn")


def test_no_entity_is_resolved(tmp_path):
    (tmp_path / "private.txt").write_text("12345")
    entity = f'<!DOCTYPE definitions [<!ENTITY e SYSTEM "{(tmp_path / "private.txt").as_uri()}">]>'
    with pytest.raises(rulelang.RuleError, match="no DOCTYPE and no entities"):
        from_text(entity + model(decision("D", "ENTITY")).replace("ENTITY", "&e;"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-2"])
def test_encodings(tmp_path, encoding):
    opening = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\n'
    (tmp_path / "a.xml").write_text(
        opening + model(decision("Město", '"Plzeň"')), encoding, newline="\r\n"
    )
    assert rulelang.convert(tmp_path / "a.xml").rules.run({})["Město"] == "Plzeň"
    with (tmp_path / "a.xml").open("rb") as file:
        assert "Plzeň" in command.rulelang("convert", "-", stdin=file).stdout


def test_labels_and_annotations_are_kept():
    body = table("UNIQUE", ["n: integer"], "> 1|2").replace("<input>", '<input label="How many?">')
    body = body.replace("<output>", '<output label="Euros">')
    body = body.replace("</rule>", tag("annotationEntry", tag("text", "Art. 12\n| b")) + "</rule>")
    conversion = from_text(model(decision("Fee", tag("description", "Flat\nrate") + body)))
    assert conversion.rules.inputs["n"].question == "How many?"
    assert "Art. 12 | b" in conversion.rules.run({"n": 2}).explain("Fee")
    assert "# Flat\n# rate\n" in conversion.text and "# Fee: Euros" in conversion.text


def test_the_command(tmp_path):
    text = model(decision("Good", "1 + 1"), decision("Bad", "now()"))
    (path := tmp_path / "a.dmn").write_text(text)
    refused = command.rulelang("convert", path, "-o", tmp_path / "a.rules", status=1)
    line = text[: text.index("now()")].count("\n") + 1
    assert f"a.dmn:{line}:" in refused.stderr and not (tmp_path / "a.rules").exists()
    assert (
        "output Good = 1 + 1"
        in command.rulelang("convert", "-", "--goal", "Good", input=text).stdout
    )


DOUBLING = [knowledge("f0", ["a"], "a + 1")]
DOUBLING += (
    knowledge(f"f{n}", ["a"], f"f{n - 1}(a) * f{n - 1}(a)", f"f{n - 1}") for n in range(1, 40)
)
CHAIN = [knowledge(f"g{n}", ["a"], f"g{n + 1}(a)", f"g{n + 1}") for n in range(400)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "not well-formed"),
        (BASE[:200], "not well-formed"),
        ("<html/>", "no DMN decision"),
        ("<a>" * 5000, "100 levels"),
        (model(decision("D", "-" * 5000 + "1")), "100 levels"),
        (model(decision("D", "1+" * 50_000 + "1")), "100,000 characters"),
        (model(*DOUBLING, decision("D", "f39(x)", "f39")), "100,000 terms"),
        (model(*CHAIN, knowledge("g400", ["a"], "a"), decision("D", "g0(1)", "g0")), "too deep"),
        (model(decision("A", "B", "B"), decision("B", "A", "A")), "recursive"),
        (model(decision("A", "1", "gone")), "does not have"),
        (model(decision("A", table("UNIQUE", ["x"], "1"))), "one entry for each column"),
        (model(decision("A", "")), "no logic"),
    ],
    ids=lambda text: text[-20:],
)
def test_broken_and_oversized_files(text, reason):
    with pytest.raises(rulelang.RuleError, match=reason):
        from_text(text)


def test_a_long_chain_of_decisions():
    steps = (decision(f"d{n}", f"d{n - 1} + 1", f"d{n - 1}") for n in range(1, 1200))
    assert from_text(model(given("d0", "number"), *steps)).rules.run({"d0": 1})["d1199"] == 1200


def damaged(seed):
    """A random model with a few words of its FEEL, or of its XML, swapped for others."""
    rng, text = random.Random(seed), Models(seed, size=2).xml()
    extra = "null ? . .. [ ] ( ) { } , : ** ! @ \" ' ` \\ in for function not item 1e999 0 /* é"
    within = [each.span(1) for each in re.finditer("<text>(.+?)</text>", text)]
    start, end = rng.choice(within) if rng.random() < 0.85 else (0, len(text))
    words = re.findall(r'&\w+;|"[^"]*"|step \d|net pay|\w+|.', text[start:end], re.DOTALL)
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(words) + 1)
        words[at : at + rng.randint(0, 2)] = [rng.choice([*words, *extra.split(), "fees", "[]"])]
    return text[:start] + "".join(words) + text[end:]


def test_damaged_feel_converts_or_is_refused():
    outcomes = set()
    for seed in range(300):
        try:
            outcomes.add(bool(from_text(damaged(seed)).rules.outputs))
        except rulelang.RuleError as error:
            outcomes.add(error.diagnostics[0].code)
    assert outcomes == {True, "cannot-convert", "bad-format"}
