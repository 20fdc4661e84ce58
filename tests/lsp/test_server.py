"""The real server, driven over its protocol. Each test runs with LF and with CRLF."""

import asyncio
import re
import sys

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException

import bnlang

pytestmark = pytest.mark.asyncio(loop_scope="module")

MODEL = """\
states Level {low, "höch 😀"}  # \u2028 \x0c are no line ends
param p = 0.25
## It rains *hard*.
"Regen 😀" < p >
Größe: Level < 0.3, _ >
Heat: Level | "Regen 😀", Größe <
  true, low : low = 0.9, "höch 😀" = _
  else      -> low
>
Other: {low, x} < 0.5, 0.5 >
for t in 1..2 {
  Hot[t] = Heat != low and Other = low
}
assert P("Regen 😀" | Hot[1]) == 1
assert P(Größe = low) ~= 0.5
"""


@pytest_lsp.fixture(
    config=pytest_lsp.ClientServerConfig([sys.executable, "-m", "bnlang.cli", "lsp"]),
    scope="module",
    loop_scope="module",
)
async def client(lsp_client: pytest_lsp.LanguageClient):
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    await lsp_client.initialize_session(types.InitializeParams(capabilities))
    yield
    await lsp_client.shutdown_session()


class Editor:
    def __init__(self, client, path, line_end):
        self.client, self.path, self.uri, self.line_end = client, path, path.as_uri(), line_end
        self.document, self.text, self.version = types.TextDocumentIdentifier(self.uri), None, 0

    def beside(self, name):
        return Editor(self.client, self.path.with_name(name), self.line_end)

    async def type(self, text):
        """Replaces the text, and returns its diagnostics."""
        is_open, self.text = self.text is not None, re.sub(r"\r?\n", self.line_end, text)
        self.version += 1
        self.client.diagnostics.pop(self.uri, None)
        if is_open:
            document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
            changes = [types.TextDocumentContentChangeWholeDocument(self.text)]
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(document, changes)
            )
        else:
            item = types.TextDocumentItem(self.uri, "bn", self.version, self.text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await self.diagnostics()

    async def diagnostics(self):
        async with asyncio.timeout(30):
            while self.uri not in self.client.diagnostics:
                await asyncio.sleep(0.005)
        return list(self.client.diagnostics.pop(self.uri))

    def at(self, stretch):
        """The position of ‸ in a stretch of the text, in UTF-16."""
        stretch = stretch.replace("\n", self.line_end)
        lines = self.text[: self.text.index(stretch.replace("‸", "")) + stretch.index("‸")].split(
            self.line_end
        )
        return types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)

    def offset(self, position):
        lines = self.text.split(self.line_end)
        before = (
            lines[position.line].encode("utf-16-le")[: 2 * position.character].decode("utf-16-le")
        )
        return len(self.line_end.join([*lines[: position.line], before]))

    def under(self, extent):
        return self.text[self.offset(extent.start) : self.offset(extent.end)]

    def edited(self, edits):
        text = self.text
        for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
            text = (
                text[: self.offset(edit.range.start)]
                + edit.new_text
                + text[self.offset(edit.range.end) :]
            )
        assert "\n" not in text.replace(self.line_end, "")
        return text.replace(self.line_end, "\n")

    @property
    def whole(self):
        return types.Range(types.Position(0, 0), types.Position(10**6, 0))

    async def hover(self, stretch):
        found = await self.client.text_document_hover_async(
            types.HoverParams(self.document, self.at(stretch))
        )
        return found and found.contents.value

    async def definition(self, stretch):
        return await self.client.text_document_definition_async(
            types.DefinitionParams(self.document, self.at(stretch))
        )

    async def rename(self, stretch, name):
        params = types.RenameParams(self.document, self.at(stretch), name)
        return (await self.client.text_document_rename_async(params)).changes

    async def hints(self):
        return await self.client.text_document_inlay_hint_async(
            types.InlayHintParams(self.document, self.whole)
        )


@pytest.fixture(params=["\n", "\r\n"], ids=["lf", "crlf"])
def editor(client, tmp_path, request):
    return Editor(client, tmp_path / "mödel one.bn", request.param)


async def test_diagnostics_as_you_type(editor):
    assert await editor.type(MODEL) == []
    (found,) = await editor.type(MODEL.replace('"Regen 😀", Größe', '"Regen 😀", Gröse'))
    assert (found.code, found.severity, editor.under(found.range)) == ("unknown-name", 1, "Gröse")
    assert "did you mean `Größe`?" in found.message
    (found,) = await editor.type(MODEL + "Other < 0.5 >")
    assert found.related_information[0].location.range.start == editor.at("‸Other: {")
    assert await editor.type(MODEL) == []


async def test_included_files_and_unsaved_buffers(editor):
    part = editor.beside("part.bn")
    part.path.write_text("B | A < true: 2; false: 0 >")
    assert await editor.type('include "part.bn"\nA < 0.5 >\nC = B') == []
    assert [each.code for each in await part.diagnostics()] == ["range"]
    assert await part.type("Renamed | A < true: 1; false: 0 >") == []  # `A` is its includer's
    assert [editor.under(each.range) for each in await editor.diagnostics()] == ["B"]
    await part.type("\nB | A < true: 1; false: 0 >")
    assert await editor.diagnostics() == []
    (place,) = await editor.definition("= ‸B")
    assert (place.uri, place.range.start.line) == (part.uri, 1)
    changes = await part.rename("| ‸A", "Z")
    assert editor.edited(changes[editor.uri]) == 'include "part.bn"\nZ < 0.5 >\nC = B'
    assert part.edited(changes[part.uri]) == "\nB | Z < true: 1; false: 0 >"
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(part.document))
    assert [each.code for each in await part.diagnostics()] == ["range"]  # from the disk again


async def test_hover(editor):
    await editor.type(MODEL + "Broken < 0.5")
    assert r"It rains \*hard\*\." in await editor.hover('| "Regen 😀‸"')
    text = " ".join((await editor.hover("= He‸at")).split())
    assert 'Heat: {low, "höch 😀"} | "Regen 😀", Größe' in text
    assert "true low | 0.9 0.1" in text
    assert 'Prior ```text low 0.9925 "höch 😀" 0.0075' in text  # 0.25 * 0.3 * 0.1
    assert "param p = 0.25" in await editor.hover("< ‸p >")
    assert await editor.hover("‸assert") is None
    await editor.type("## Per *year*\nparam rate = 0.1\nA < rate >")
    assert r"Per \*year\*" in await editor.hover("< ‸rate >")


@pytest.mark.parametrize(
    ("typed", "first", "absent"),
    [
        ("New | Größe, Other <\n  ‸", ["low", '"höch 😀"', "_", "else"], "x"),
        ("New | Größe, Other <\n  low, x: 0.5\n  low, ‸\n>", ["low", "x", "_"], '"höch 😀"'),
        ("New | Hot[1], Other < true or fa‸", ["false", "true"], "x"),
        ("New | Other < x -> ‸", ["false", "true"], "x"),
        ("New | Other, Gr‸", ['"Regen 😀"', "Größe", "Heat", "Other", "Hot"], "low"),
        ("New: {u, v} | Other < x -> ‸", ["u", "v"], "true"),
        ("New: Level | Other <\n  x -> ‸", ["low", '"höch 😀"'], "true"),
        ("New: ‸", ["Level"], "Other"),
        ("assert P(Heat = ‸", ["low", '"höch 😀"'], "x"),
        ("assert P(Hot[2] | Other in {low, ‸", ["low", "x"], '"höch 😀"'),
        ("New < 0.5 >\n‸", ["assert"], "low"),
        ("# New | ‸", [], "Other"),
    ],
)
async def test_completion(editor, typed, first, absent):
    await editor.type(MODEL + typed.replace("‸", "") + "\nLast < 0.5 >")
    params = types.CompletionParams(editor.document, editor.at(typed + "\nLast"))
    labels = [item.label for item in await editor.client.text_document_completion_async(params)]
    assert labels[: len(first)] == first
    assert absent not in labels


async def test_completing_a_quoted_name(editor):
    for typed in ('"Regen ‸', '"Reg‸"'):
        await editor.type(f"{MODEL}New | {typed.replace('‸', '')}")
        params = types.CompletionParams(editor.document, editor.at(f"New | {typed}"))
        first, *_ = await editor.client.text_document_completion_async(params)
        assert editor.edited([first.text_edit]) == MODEL + 'New | "Regen 😀"'


async def test_a_file_gets_the_errors_of_every_model_that_includes_it(editor):
    part, other = editor.beside("part.bn"), editor.beside("other.bn")
    part.path.write_text("B = A")
    await other.type('include "part.bn"')
    await part.diagnostics()
    await editor.type('include "part.bn"; A < 0.5 >')
    assert [each.code for each in await part.diagnostics()] == ["unknown-name"]


async def test_definition_and_references(editor):
    await editor.type(MODEL)
    for use, declared in [
        ("| ‸Hot[1]", "‸Hot[t]"),
        ("true, ‸low", '{‸low, "'),
        ("Other = ‸low", "{‸low, x"),
        ("Heat: ‸Level", "states ‸Level"),
    ]:
        assert [place.range.start for place in await editor.definition(use)] == [
            editor.at(declared)
        ]
    params = types.ReferenceParams(
        types.ReferenceContext(False), editor.document, editor.at("‸Größe:")
    )
    places = await editor.client.text_document_references_async(params)
    assert [place.range.start for place in places] == [
        editor.at(", ‸Größe <"),
        editor.at("P(‸Größe"),
    ]


async def test_rename(editor):
    await editor.type(MODEL)
    changes = await editor.rename('"Regen‸ 😀" < p', "Rain")
    assert editor.edited(changes[editor.uri]) == MODEL.replace('"Regen 😀"', "Rain")
    changes = await editor.rename("| H‸ot[1]", "very warm")
    assert editor.edited(changes[editor.uri]) == MODEL.replace("Hot[", '"very warm"[')
    changes = await editor.rename("-> ‸low", "tief")  # but not the `low` of Other
    wanted = (
        MODEL.replace("low", "tief")
        .replace("{tief, x", "{low, x")
        .replace("Other = tief", "Other = low")
    )
    assert editor.edited(changes[editor.uri]) == wanted


@pytest.mark.parametrize(
    ("extra", "stretch", "name", "reason"),
    [
        ("", "‸Heat:", "Other", "appears twice"),
        ("", "‸true, low", "yes", "built in"),
        ("Same = Other == Heat", "{low, ‸x}", "höch 😀", "compare by name"),
        ("assert P(Other == Heat) > 0", "{low, ‸x}", "höch 😀", "compare by name"),
        ("table f(q) < T: p; F: q >; Y | Hot[1] ~ f(0.25)", "param ‸p", "q", "something else"),
        ("for i in 1..p * 0 { Y[i] = Heat = low }", "‸Heat:", "Warmth", "without turns"),
        ("", "Hot[‸t]", "day", "nothing here"),
        ("Broken | Heat <", "‸Heat:", "Warmth", "errors first"),
    ],
)
async def test_an_unsafe_rename_is_refused(editor, extra, stretch, name, reason):
    await editor.type(MODEL + extra)
    with pytest.raises(JsonRpcException, match=reason):
        await editor.rename(stretch, name)


async def test_outline(editor):
    await editor.type(MODEL)
    found = await editor.client.text_document_document_symbol_async(
        types.DocumentSymbolParams(editor.document)
    )
    assert [each.name for each in found] == [
        "Level",
        "p",
        '"Regen 😀"',
        "Größe",
        "Heat",
        "Other",
        "for t in 1..2",
    ]
    assert editor.under(found[-1].children[0].selection_range) == "Hot[t]"


async def test_formatting(editor):
    params = types.DocumentFormattingParams(editor.document, types.FormattingOptions(4, True))
    await editor.type('"😀"<0.5>\n\n\nB="😀"')
    assert (
        editor.edited(await editor.client.text_document_formatting_async(params))
        == '"😀" < 0.5 >\n\nB = "😀"\n'
    )
    await editor.type("A<0.5")
    assert not await editor.client.text_document_formatting_async(params)


async def test_inlay_hints(editor):
    await editor.type(MODEL)
    assert [(hint.position, hint.label) for hint in await editor.hints()] == [
        (editor.at("0.3, _‸"), "= 0.7"),
        (editor.at('😀" = _‸'), "= 0.1"),
        (editor.at("== 1‸"), "✓ 1"),
        (editor.at("~= 0.5‸"), "✗ 0.3"),
    ]


@pytest.mark.parametrize(
    ("text", "title", "question", "wanted"),
    [
        (
            "X | Größe, Other < low, _: 0.2 >",
            "Add the missing rows",
            'P(X | Größe = "höch 😀")',
            0.5,
        ),
        ("X | Größe <\n  low: 0.2  # why\n>", "Add the missing rows", "P(X | Größe = low)", 0.2),
        ("X | Größe < 0.2, 0.6 >", "Label the rows", 'P(X | Größe = "höch 😀")', 0.6),
        ("X = Grösse = low", "Change to Größe", "P(X)", 0.3),
        ('X = Größe = "hoch 😀"', 'Change to "höch 😀"', "P(X)", 0.7),
        ("for t in 1..2 { X[t] = Hott[t] }", "Change to Hot", "P(X[2] | Hot[2])", 1),
    ],
)
async def test_quick_fixes(editor, text, title, question, wanted):
    (found,) = await editor.type(MODEL + text)
    params = types.CodeActionParams(editor.document, found.range, types.CodeActionContext([found]))
    (action,) = await editor.client.text_document_code_action_async(params)
    assert action.title == title
    assert bnlang.loads(editor.edited(action.edit.changes[editor.uri])).query(
        question
    ) == pytest.approx(wanted)
