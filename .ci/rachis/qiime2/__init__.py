"""rachis under its former name, as released QIIME 2 distributions provide it. For tests only."""

import sys
from importlib import import_module

for _part in ("plugin.model", "plugin.testing", "plugin.util", "sdk.usage"):
    import_module(f"rachis.{_part}")
for _name, _module in list(sys.modules.items()):
    if _name.partition(".")[0] == "rachis":
        sys.modules[_name.replace("rachis", "qiime2", 1)] = _module
