from lineside.cli import main

main(prog_name="lineside")
