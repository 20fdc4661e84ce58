from bnlang.cli import main

main()
