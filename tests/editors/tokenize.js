// Prints [line, start, end, innermost scope] for each token of a file, by VS Code's own tokenizer.
const fs = require("node:fs");
const path = require("node:path");

const [extension, file] = process.argv.slice(2);
const load = require("node:module").createRequire(path.join(extension, "package.json"));
const textmate = load("vscode-textmate");
const oniguruma = load("vscode-oniguruma");

async function main() {
  await oniguruma.loadWASM(fs.readFileSync(load.resolve("vscode-oniguruma/release/onig.wasm")));
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async () => load("./syntaxes/bn.tmLanguage.json"),
  });
  const grammar = await registry.loadGrammar("source.bn");
  const found = [];
  let stack = textmate.INITIAL;
  for (const [number, line] of fs.readFileSync(file, "utf8").split("\n").entries()) {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, stack);
    found.push(...tokens.map((each) => [number, each.startIndex, each.endIndex, each.scopes.at(-1)]));
    stack = ruleStack;
  }
  console.log(JSON.stringify(found));
}

main();
