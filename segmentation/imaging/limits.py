"""What coinseg refuses. An A4 scan at 1200 dpi has 139 MP, and 836 MB as a 48-bit TIFF."""

MAX_BYTES = 1_000_000_000
MAX_PIXELS = 210_000_000
MAX_SIDE = 32_000  # OpenCV samples images of up to 32,767 pixels a side
MAX_PAGES = 1_000
MAX_COINS = 10_000
MAX_ID = 65_535  # the label image has 16 bits
MAX_CANVAS_SIDE = 10_000
MAX_CUTOUT_PIXELS = 400_000_000  # of one image's cut-outs together, margins included
