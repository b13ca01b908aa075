from expc.commands.cli import main

main()
