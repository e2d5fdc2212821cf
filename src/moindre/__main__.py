from moindre.cli import main

main()
