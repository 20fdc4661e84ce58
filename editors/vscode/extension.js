// Starts `bnc lsp`. Highlighting and snippets are declared in package.json, and work without it.
const { execFile } = require("node:child_process");
const { promisify } = require("node:util");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const SETTING = "bnlang.path";

let client;
let watcher;

async function start() {
  const command = vscode.workspace.getConfiguration().get(SETTING) || "bnc";
  try {
    await promisify(execFile)(command, ["--version"]);
  } catch {
    reportMissing(command);
    return;
  }
  client = new LanguageClient(
    "bnlang",
    "bnlang",
    { command, args: ["lsp"] },
    { documentSelector: [{ language: "bn" }], synchronize: { fileEvents: watcher } },
  );
  await client.start();
}

async function reportMissing(command) {
  const open = "Open Settings";
  const choice = await vscode.window.showWarningMessage(
    `bnlang cannot run "${command}", so there is only highlighting. ` +
      `Install bnlang, or set ${SETTING} to where bnc is.`,
    open,
  );
  if (choice === open) vscode.commands.executeCommand("workbench.action.openSettings", SETTING);
}

async function deactivate() {
  const running = client;
  client = undefined;
  if (running?.isRunning()) await running.stop();
}

async function restart() {
  await deactivate();
  await start();
}

async function activate(context) {
  watcher = vscode.workspace.createFileSystemWatcher("**/*.bn");
  context.subscriptions.push(
    watcher,
    vscode.commands.registerCommand("bnlang.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration(SETTING)) restart();
    }),
  );
  await start();
}

module.exports = { activate, deactivate };
