"""Built into the interpreter."""

import sys

sys.modules[__name__] = __import__("_pillow_webp")
