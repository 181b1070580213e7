"""The options of the commands that run a model at a resolution of their choosing."""

from typing import Annotated

import typer

from uav_domain_experts.core.scaling import SCALING_HELP, Scaling

ScalingOption = Annotated[Scaling, typer.Option(help=SCALING_HELP)]
MaxTiles = Annotated[int, typer.Option(help="The most tiles for a frame.")]
BudgetMs = Annotated[
    float, typer.Option(help="With --scaling economy, the time for a frame. 0 sets no limit.")
]
