-- For Neovim 0.11 or later. Copy this file to ~/.config/nvim/plugin/hes.lua.
vim.filetype.add({ extension = { rules = "hes" } })
vim.lsp.config("hes", { cmd = { "hes", "lsp" }, filetypes = { "hes" } })
vim.lsp.enable("hes")

vim.api.nvim_create_autocmd("FileType", {
  pattern = "hes",
  callback = function()
    vim.bo.commentstring = "# %s"
  end,
})
