from walkfold.commands.cli import main

main()
