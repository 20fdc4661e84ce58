;;; bn-mode.el --- Major mode for Bayesian networks in .bn files -*- lexical-binding: t -*-

;; Version: 0.1.0
;; Package-Requires: ((emacs "27.1"))
;; SPDX-License-Identifier: MIT

;;; Commentary:

;; Highlighting and indentation for bnlang.  `M-x eglot' starts `bnc lsp'.

;;; Code:

(defconst bn-keywords
  '("and" "or" "not" "in" "if" "then" "else" "for" "plate" "table" "states"
    "param" "include" "assert" "_"))

(defconst bn-functions
  '("exp" "log" "sqrt" "abs" "logistic" "min" "max" "count" "bernoulli"
    "binomial" "poisson" "normal" "lognormal" "exponential" "beta" "gamma"
    "truncated" "noisy_or" "noisy_max" "do" "likelihood" "P" "independent"))

(defconst bn-font-lock-keywords
  `((,(regexp-opt bn-keywords 'symbols) . font-lock-keyword-face)
    (,(regexp-opt '("true" "false" "uniform" "inf") 'symbols) . font-lock-constant-face)
    (,(regexp-opt '("real" "bins") 'symbols) . font-lock-type-face)
    (,(concat (regexp-opt bn-functions 'symbols) "(") 1 font-lock-builtin-face)
    ("^\\s-*\\(\\(?:\\sw\\|\\s_\\)+\\)\\(?:\\[[^]]*\\]\\)*\\s-*\\(?:[|<~=]\\|:[^:;\n]*[{|<~]\\)"
     1 font-lock-variable-name-face)))

(defvar bn-mode-syntax-table
  (let ((table (make-syntax-table)))
    (dolist (character (string-to-list "<>=|+-*/^~%"))
      (modify-syntax-entry character "." table))
    (modify-syntax-entry ?# "<" table)
    (modify-syntax-entry ?\n ">" table)
    table))

(defun bn-indent-line ()
  "Indent one step after a line that opens a table, a block or a bracket."
  (let ((opens "[^#\n]*[<{([]\\s-*\\(?:#.*\\)?$")
        (column 0))
    (save-excursion
      (beginning-of-line)
      (let ((closes (looking-at-p "\\s-*[]>})]")))
        (when (re-search-backward "^\\s-*[^ \t\n]" nil t)
          (back-to-indentation)
          (setq column (+ (current-indentation) (if (looking-at-p opens) 2 0) (if closes -2 0))))))
    (if (> (current-column) (current-indentation))
        (save-excursion (indent-line-to (max column 0)))
      (indent-line-to (max column 0)))))

;;;###autoload
(define-derived-mode bn-mode prog-mode "bnlang"
  "Major mode for Bayesian networks in .bn files."
  (setq-local comment-start "# ")
  (setq-local comment-start-skip "#+\\s-*")
  (setq-local font-lock-defaults '(bn-font-lock-keywords))
  (setq-local indent-line-function #'bn-indent-line)
  (setq-local indent-tabs-mode nil))

;;;###autoload
(add-to-list 'auto-mode-alist '("\\.bn\\'" . bn-mode))

(defvar eglot-server-programs)
(with-eval-after-load 'eglot
  (add-to-list 'eglot-server-programs '(bn-mode "bnc" "lsp")))

(provide 'bn-mode)
;;; bn-mode.el ends here
