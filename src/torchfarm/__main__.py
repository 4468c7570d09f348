from torchfarm.cli.main import main

main()
