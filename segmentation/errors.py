"""Every error that coinseg raises on purpose. Each message names the cause and the cure.

CoinsegError
├── ImageError          bytes that are no readable image
│   └── TooLargeError   an image past a stated limit
├── OptionError         options that contradict each other or the image
│   └── PagesError      a file of several pages, with none chosen
├── ModelError          a model file or device that cannot be used
├── DatasetError        labels that are unreadable or would teach the wrong thing
└── TrainingError       a run that cannot start or go on
"""


class CoinsegError(Exception):
    pass


class ImageError(CoinsegError):
    pass


class TooLargeError(ImageError):
    pass


class OptionError(CoinsegError):
    pass


class PagesError(OptionError):
    def __init__(self, pages: int) -> None:
        super().__init__(pages)
        self.pages = pages

    def __str__(self) -> str:
        return f"The file has {self.pages} pages. Choose one with page=1 to page={self.pages}."


class ModelError(CoinsegError):
    pass


class DatasetError(CoinsegError):
    pass


class TrainingError(CoinsegError):
    pass
