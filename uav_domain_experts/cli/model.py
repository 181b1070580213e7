import typer

app = typer.Typer(name="model", no_args_is_help=True)
