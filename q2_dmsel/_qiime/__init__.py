"""The QIIME 2 plugin. Nothing outside this package and plugin_setup.py needs QIIME 2."""
