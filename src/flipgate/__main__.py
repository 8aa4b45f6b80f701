from flipgate.cli import main

main(prog_name="flipgate")
