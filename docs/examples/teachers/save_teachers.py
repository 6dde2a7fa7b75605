"""Write the two teachers of the shipped models: detr.safetensors and sam-teacher.safetensors.

usage: python save_teachers.py MODEL, where MODEL chooses SAM's prompts
"""

import sys
from dataclasses import replace

import cascadekit

detr = cascadekit.build_cascade({"max_side": 800, "sources": ["detector"], "layers": [{}]})
cascadekit.save(detr, "detr.safetensors")
sam = replace(cascadekit.from_config("sam-teacher"), sources=[cascadekit.load(sys.argv[1])])
cascadekit.save(sam, "sam-teacher.safetensors")
