-- Neovim only: starts `bnc lsp`, or the program in `vim.g.bnlang_path`.
local command = vim.g.bnlang_path or "bnc"
if vim.fn.executable(command) == 0 then
  return
end

local config = { name = "bnlang", cmd = { command, "lsp" } }
if vim.lsp.start then
  vim.lsp.start(config)
else -- Neovim 0.7
  vim.g.bnlang_client = vim.g.bnlang_client or vim.lsp.start_client(config)
  vim.lsp.buf_attach_client(0, vim.g.bnlang_client)
end
