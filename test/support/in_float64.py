"""Under torchrun: train a recipe in float64 with all processes, and then with the first alone.

Usage: in_float64.py RECIPE FOLDER. The checkpoints go to FOLDER/together and FOLDER/alone.
"""

import sys
from pathlib import Path

import torch

from uav_domain_experts.training import crops, processes
from uav_domain_experts.training.judge import Judge
from uav_domain_experts.training.recipe_files import read_recipe
from uav_domain_experts.training.run import Run

if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    torch.Tensor.float = torch.Tensor.double
    crops._floats = torch.from_numpy
    Judge.ap = lambda *_: 1.0
    recipe, folder = read_recipe(sys.argv[1]), Path(sys.argv[2])
    with processes.joined("cpu") as device:
        is_first = processes.rank() == 0
        Run(recipe, folder / "together", device).train()
    if is_first:
        Run(recipe, folder / "alone", device).train()
