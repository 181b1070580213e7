"""Scoring torch networks on labelled frames, through the flight code's own decoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.evaluation.metrics import score
from uav_domain_experts.inference import preprocess
from uav_domain_experts.inference.decode import decode
from uav_domain_experts.inference.manifest import TelemetryUse
from uav_domain_experts.networks.base import Network
from uav_domain_experts.training import processes, telemetry
from uav_domain_experts.training.examples import Example, Reader

_THRESHOLD = 0.01
MIN_OBJECTS = 20


@dataclass(frozen=True)
class Judge:
    reader: Reader
    use: TelemetryUse

    def view(self, example: Example) -> FlightState:
        return preprocess.model_view(telemetry.typical_state(example), 1.0, self.use)

    @torch.no_grad()
    def detect(self, network: Network, examples: Sequence[Example]) -> list[Detections]:
        """Each process takes a part of the frames, and all get the whole result."""
        examples = examples[processes.share(len(examples))]
        device = next(network.parameters()).device
        class_count = len(self.reader.class_names)
        found = []
        for rows, images in self.reader.batches(examples):
            views = [self.view(e) if self.use.tensor else FlightState() for e in examples[rows]]
            flight = torch.from_numpy(np.concatenate([*map(preprocess.flight_tensor, views)]))
            outputs = network.eval()(images.to(device).float(), flight.to(device))
            arrays = {name: tensor.cpu().numpy() for name, tensor in outputs.items()}
            for row, example in enumerate(examples[rows]):
                own = {name: array[row : row + 1] for name, array in arrays.items()}
                found.append(
                    decode(own, network.decoder, class_count, _THRESHOLD, example.placement)
                )
        return processes.gathered(found)

    def ap(self, network: Network, examples: Sequence[Example]) -> float:
        """COCO AP, less the classes with so few objects here that luck would decide theirs."""
        records = [example.record for example in examples]
        scores = score(records, self.detect(network, examples), self.reader.class_names)
        steady = [each.ap or 0.0 for each in scores.classes.values() if each.objects >= MIN_OBJECTS]
        return float(np.mean(steady)) if steady else scores.ap or 0.0
