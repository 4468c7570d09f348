import sys

from torchfarm_cell.runner.supervisor import main

main(*sys.argv[1:])
