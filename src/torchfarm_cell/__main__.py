import sys

from torchfarm_cell.supervisor import main

main(*sys.argv[1:])
