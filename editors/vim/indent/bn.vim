if exists('b:did_indent')
  finish
endif
let b:did_indent = 1

setlocal indentexpr=BnIndent(v:lnum) indentkeys=0<>>,0},0),0],o,O,!^F
let b:undo_indent = 'setlocal indentexpr< indentkeys<'

" One step in after a line that opens a table, a block or a bracket, and one out at its end.
function! BnIndent(line) abort
  let above = prevnonblank(a:line - 1)
  let opens = getline(above) =~# '^[^#]*[<{([]\s*\%(#.*\)\=$'
  let closes = getline(a:line) =~# '^\s*[]>})]'
  return above ? max([0, indent(above) + (opens - closes) * shiftwidth()]) : 0
endfunction
