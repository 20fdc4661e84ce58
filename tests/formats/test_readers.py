"""Each dialect of one asymmetric model, and what must be refused."""

import gzip
import json
import random

import numpy as np
import pytest

import bnlang
from tests.support import SHARED, needs_shared

# P(C = c0 | A, B), with A's two states down and B's three across.
WANTED = [[0.1, 0.2, 0.3], [0.6, 0.7, 0.9]]

BIF_HEAD = """network n { property author someone; }
variable A { type discrete [2] { a0, a1 }; property position = (1, 2); }
variable B { type discrete[3] { <5, Asy/Patch, _35_45] }; } // three
variable C { /* last */ type discrete [ 2 ] { c0 c1 }; property "url = http://x; y"; }
probability ( A ) { table 0.4, 0.6; }
probability ( B ) { default 0.2 0.3 0.5; }
"""
XML_HEAD = """<BIF><NETWORK><NAME>n</NAME>
<VARIABLE><NAME>A</NAME><OUTCOME>a0</OUTCOME><OUTCOME>a1</OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME> B </NAME>
  <OUTCOME>&lt;5</OUTCOME><OUTCOME>é</OUTCOME><OUTCOME>x y</OUTCOME></VARIABLE>
<VARIABLE><NAME>C</NAME><OUTCOME>c0</OUTCOME><OUTCOME>c1</OUTCOME></VARIABLE>
<DEFINITION><FOR>A</FOR><TABLE>0.4 0.6</TABLE></DEFINITION>
<DEFINITION><FOR>B</FOR><TABLE>0.2 0.3 0.5</TABLE></DEFINITION>
<DEFINITION><FOR>C</FOR><GIVEN>A</GIVEN><GIVEN>B</GIVEN>
"""
BY_ROW = (
    "<TABLE>.1 .9 .2 .8 .3 .7 <!-- a1 --> .6 .4 .7 .3 .9 .1</TABLE></DEFINITION></NETWORK></BIF>\n"
)
BY_STATE = "<TABLE>.1 .2 .3 .6 .7 .9 .9 .8 .7 .4 .3 .1</TABLE></DEFINITION></NETWORK></BIF>\n"

DIALECTS = {
    "labelled.bif": BIF_HEAD
    + """probability ( C | A, B ) {
      (a1, _35_45]) .9, .1; (a0, <5) .1, .9; (a1, <5) .6, .4;
      (a0, Asy/Patch) .2, .8; (a1, Asy/Patch) .7, .3; (a0, _35_45]) .3, .7;
    }\n""",
    "table.bif": BIF_HEAD
    + 'probability ("C" "A" "B") { table .1 .2 .3 .6 .7 .9 .9 .8 .7 .4 .3 .1 ; }\n',
    "overrides.bif": BIF_HEAD
    + """PROBABILITY (C | A, B) {
      (a0, Asy/Patch) .2 .8; (a0, *) .1 .9; default .9 .1; ("a0" "_35_45\\u005d") .3 .7;
      (a1, <5) .6 .4; (a1, Asy/Patch) .7 .3;
    }\n""",
    "version3.xmlbif": XML_HEAD + BY_ROW,
    "namespace.xml": "<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> ]>"
    + XML_HEAD.replace("<BIF>", '<BIF xmlns="urn:example">')
    + BY_ROW,
    "version2.xbif": '<?XML VERSION="1.0"?>\n'
    + (XML_HEAD + BY_STATE).replace("DEFINITION", "PROBABILITY").replace("OUTCOME", "VALUE"),
    "source.bn": """## Größe
    A: {a0, a1} < 0.4, 0.6 >; B: {b0, "é", b2} < uniform >
    C: {c0, c1} | A, B <
      a0, b0: 0.1, 0.9; a0, é: 0.2, _; a0, b2: 0.3, _; a1, b0: 0.6, _; a1, é: 0.7, _; else: 0.9, _
    >\n""",
}
SAVED_AS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "no final newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def load_bytes(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    return bnlang.load(tmp_path / name)


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("name", DIALECTS)
def test_dialects(name, saved, tmp_path):
    variable = load_bytes(tmp_path, name, SAVED_AS[saved](DIALECTS[name])).variables["C"]
    assert variable.parents == ("A", "B")
    np.testing.assert_allclose(variable.table[..., 0], WANTED, rtol=1e-15)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["source.bn", "version3.xmlbif"])
def test_encodings(name, encoding, tmp_path):
    model = load_bytes(tmp_path, name, DIALECTS[name].encode(encoding))
    assert model.variables["B"].states[1] == "é"


def test_utf8_is_never_taken_for_anything_else(tmp_path):
    for name in ("é", "雪", "Ã©", "§§¶¶"):
        assert name in load_bytes(tmp_path, "m.bn", f'"{name}" < 0.5 >'.encode()).variables


def test_xml_in_the_encoding_that_it_declares(tmp_path):
    text = '<?xml version="1.0" encoding="ISO-8859-2"?>' + DIALECTS["version3.xmlbif"]
    model = load_bytes(tmp_path, "m.xml", text.replace("é", "ř").encode("iso-8859-2"))
    assert model.variables["B"].states[1] == "ř"


@pytest.mark.parametrize("name", ["labelled.bif", "table.bif", "version3.xmlbif"])
def test_a_file_cut_short_anywhere_is_refused(name, tmp_path):
    data = DIALECTS[name].rstrip().encode()
    for length in range(0, len(data), 3):
        with pytest.raises(bnlang.ModelError):
            load_bytes(tmp_path, name, data[:length])


@pytest.mark.parametrize(
    ("block", "code"),
    [
        ("probability (C | A) { (a0) .5 .5; (a1) .5 .5; (a0) .4 .6; }", "repeated"),
        ("probability (C | A, B) { (a0, *) .5 .5; (*, <5) .4 .6; default .5 .5; }", "repeated"),
        ("probability (C) { table 1e-400, 1; }", "range"),
        ("probability (C | A) { (a0) .5 .5; (a1) 0 0; }", "row-sum"),
        ("probability (C | A) { (a0) .5 .5; (a1) nan .5; }", "range"),
        ("probability (C | A) { (a0) .5 .5; (a1) 1; }", "row-length"),
        ("probability (C | A) { (a0 a1) .5 .5; }", "label-count"),
        ("probability (C | A) { (a0) .5 .5 (a1) .5 .5; }", "malformed"),
        ("probability (C | D) { default .5 .5; }", "unknown-name"),
        ("probability (C | C) { default .5 .5; }", "cycle"),
        ("probability (C, B | A) { default .5 .5; }", "unsupported"),
        ("probability (C) { default .5 .5; } probability (C) { default .5 .5; }", "repeated"),
    ],
)
def test_faulty_tables_are_never_mended(block, code, tmp_path):
    with pytest.raises(bnlang.ModelError) as raised:
        load_bytes(tmp_path, "m.bif", (BIF_HEAD + block).encode())
    assert (raised.value.diagnostics[0].code, raised.value.diagnostics[0].line) == (code, 7)


def test_an_external_entity_is_never_read(tmp_path):
    (tmp_path / "other.txt").write_text("a0")
    entity = f'<!DOCTYPE BIF [<!ENTITY e SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>'
    with pytest.raises(bnlang.ModelError, match="entities"):
        load_bytes(tmp_path, "m.xml", (entity + XML_HEAD.replace("a0", "&e;") + BY_ROW).encode())


@pytest.mark.filterwarnings("ignore::bnlang.BnWarning")
@pytest.mark.parametrize("name", ["overrides.bif", "table.bif", "version2.xbif", "plan.bnp"])
def test_damaged_files_give_a_model_or_a_diagnostic(name, tmp_path, burglary):
    burglary.save(tmp_path / "whole.bnp")
    whole = DIALECTS[name].encode() if name in DIALECTS else (tmp_path / "whole.bnp").read_bytes()
    chance, refused = random.Random(0), 0
    for _ in range(400):
        data = bytearray(whole)
        for _ in range(chance.randint(1, 2)):
            at, source, length = (
                chance.randrange(len(data)),
                chance.randrange(len(data)),
                chance.randint(1, 9),
            )
            data[at : at + chance.choice([0, length])] = whole[
                source : source + chance.choice([0, length])
            ]
        try:
            load_bytes(tmp_path, name, bytes(data))
        except bnlang.ModelError as error:
            assert "error[" in str(error)
            refused += 1
    assert refused > 200


@needs_shared
@pytest.mark.filterwarnings("ignore::bnlang.BnWarning")
@pytest.mark.parametrize("path", sorted(SHARED.glob("files/*bif/*")), ids=lambda path: path.name)
def test_files_from_other_tools(path):
    expected = json.loads((SHARED / "files/expected.json").read_text("utf-8"))
    expected = expected[f"{path.parent.name}/{path.name}"]
    if "refuse" in expected or expected.get("may_refuse"):
        with pytest.raises(bnlang.ModelError):
            bnlang.load(path)
        return
    found = bnlang.load(path).marginals()
    assert found.keys() == expected["prior"].keys()
    for name, prior in expected["prior"].items():
        assert list(found[name].values()) == pytest.approx(prior, abs=1e-6)


def test_bif_rows_read_in_bulk_are_the_rows_read_one_by_one(tmp_path):
    """A property inside a table keeps it from being read in bulk. Some are spoilt on purpose."""
    chance, path, sound = np.random.default_rng(0), tmp_path / "m.bif", 0
    head = """variable A { type discrete [2] { a, b }; } probability (A) { table 0.5, 0.5; }
    variable B { type discrete [2] { b, a }; } probability (B) { table 1, 0; }
    variable C { type discrete [2] { x, y }; } probability (C | A, B) {"""
    numbers = ["0.1, 0.9", "1,0", "0.7 , 0.3000001", "0.25,0.75", "6e-1, .4"]
    spoilers = [
        "(a, a) 1, 0",
        "(a) 1, 0",
        "(a, z) 1, 0",
        "(a, b, a) 1, 0",
        "(a b) 1 0",
        "a, b) 1, 0",
    ]
    spoilers += ["(a, b) 1", "(a, b) 0.5, 0.6", "(a, b) 1, 1e-400", "(a, b) nan, 1", "(*, b) 0, 1"]

    def outcome(text):
        path.write_text(text)
        try:
            return bnlang.load(path).variables["C"].table.tolist()
        except bnlang.ModelError as error:
            return tuple((x.message, x.line, x.column) for x in error.diagnostics)

    for _ in range(150):
        rows = [f"({case}) {chance.choice(numbers)}" for case in ("a, b", "a,a", "b , b", " b a ")]
        if chance.random() < 0.5:
            rows[0] = chance.choice(spoilers)
        body = "".join(f"\n{row};" for row in chance.permutation(rows))
        found = outcome(f"{head}{body}}}")
        assert found == outcome(f"{head} property slow;{body}}}")
        sound += isinstance(found, list)
    assert 50 < sound < 120
