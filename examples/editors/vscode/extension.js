const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("hes").get("command");
  client = new LanguageClient("hes", "hes", { command, args: ["lsp"] }, { documentSelector: [{ language: "hes" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
