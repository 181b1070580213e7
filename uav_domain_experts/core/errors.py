"""One exception per layer. A message gives the evidence: where, what was expected and found."""


class UavExpertsError(Exception):
    """A problem that the user can put right. Commands print it without a traceback."""


class SettingError(UavExpertsError, ValueError):
    """An argument, parameter or option has a value that cannot be used."""


class ImageError(UavExpertsError, ValueError):
    """A frame cannot be decoded or judged."""


class WrongCameraError(ImageError):
    """The frame is sound, but the model was made for another kind of camera."""


class ModelError(UavExpertsError):
    """A bundle cannot be read, written or run."""


class SourceError(UavExpertsError):
    """A bag, video, photo or telemetry file cannot be read."""


class DatasetError(UavExpertsError):
    """A dataset or label file cannot be read or written."""


class RecordingError(UavExpertsError):
    """A recording cannot start or go on."""


class EvaluationError(UavExpertsError):
    """Detections cannot be scored against these labels."""


class TrainingError(UavExpertsError):
    """A recipe cannot be run."""
