// Activates the extension against stand-ins for VS Code, and prints what it did.
const Module = require("node:module");

const [extension, command] = process.argv.slice(2);
const did = {};
const standIns = {
  vscode: {
    commands: { registerCommand() {} },
    window: { showWarningMessage: async (text) => (did.warning = text) },
    workspace: {
      createFileSystemWatcher() {},
      getConfiguration: () => new Map([["bnlang.path", command]]),
      onDidChangeConfiguration() {},
    },
  },
  "vscode-languageclient/node": {
    LanguageClient: class {
      constructor(id, name, server) {
        this.start = async () => (did.started = [server.command, ...server.args]);
      }
    },
  },
};
const load = Module._load;
Module._load = (name, ...rest) => standIns[name] ?? load(name, ...rest);

require(extension)
  .activate({ subscriptions: [] })
  .then(() => console.log(JSON.stringify(did)));
