from nerfwatch.cli import program

program()
