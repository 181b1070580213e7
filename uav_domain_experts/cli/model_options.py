"""The options of the commands that run a model."""

from typing import Annotated

import typer

from uav_domain_experts.core.scaling import SCALING_HELP, Scaling

ModelOption = Annotated[str, typer.Option(help="A shipped bundle's name, or a folder.")]
ThresholdOption = Annotated[
    float | None, typer.Option(help="The lowest score kept. [default: the model's own]")
]
BlackHot = Annotated[bool, typer.Option("--black-hot", help="The camera shows warm things dark.")]
BackendOption = Annotated[str, typer.Option(help="auto takes the fastest present.")]
PrecisionOption = Annotated[
    str, typer.Option(help="float32, float16 or int8. On a CPU, auto is int8 if the model has it.")
]
ScalingOption = Annotated[Scaling, typer.Option(help=SCALING_HELP)]
MaxTiles = Annotated[int, typer.Option(help="The most tiles for a frame.")]
BudgetMs = Annotated[
    float, typer.Option(help="With --scaling economy, the time for a frame. 0 sets no limit.")
]
