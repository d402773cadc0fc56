from earwise.cli import main

main()
