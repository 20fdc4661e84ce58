"""Time the language server's answer to a one-line edit, beside a full check of the same text.

python benchmarks/editor.py MODEL
"""

import asyncio
import re
import statistics
import sys
import time

from lsprotocol import types
from pygls.lsp.client import LanguageClient

import bnlang

EDITS = 15
URI = "file:///benchmark.bn"


async def main(path):
    text = "".join(bnlang.load(path).export("bn"))
    client, published = LanguageClient("benchmark", "1"), asyncio.Queue()

    @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    def receive(params):
        published.put_nowait(params.diagnostics)

    await client.start_io(sys.executable, "-m", "bnlang.cli", "lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    client.text_document_did_open(
        types.DidOpenTextDocumentParams(types.TextDocumentItem(URI, "bn", 0, text))
    )
    assert not await published.get()

    # Each edit spoils another row, so that an answer is only right if it sees that edit.
    rows = list(re.finditer(r" : 0\.", text))
    edits, checks = [], []
    for version, row in enumerate(rows[:: len(rows) // EDITS][:EDITS], start=1):
        edited = f"{text[: row.start()]} : 2.{text[row.end() :]}"
        document = types.VersionedTextDocumentIdentifier(version, URI)
        change = types.TextDocumentContentChangeWholeDocument(edited)
        start = time.perf_counter()
        client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        (found,) = await published.get()
        edits.append(time.perf_counter() - start)
        assert found.range.start.line == text.count("\n", 0, row.start())
        checks.append(await asyncio.to_thread(full_check, text))
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    edit, check = statistics.median(edits), statistics.median(checks)
    print("| Full check, s | From an edit to its diagnostic, s | Ratio |\n|--:|--:|--:|")
    print(f"| {check:.2f} | {edit:.3f} | {check / edit:.1f} |")


def full_check(text):
    start = time.perf_counter()
    bnlang.loads(text)
    return time.perf_counter() - start


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
