from earwise.apps.cli import main

main()
