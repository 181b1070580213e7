import typer

app = typer.Typer(name="dataset", no_args_is_help=True)
