from casegraph.api.cli import main

main()
