from softac.cli.main import main

if __name__ == "__main__":
    main(prog_name="softac")
