"""Run scCODA on counts.tsv and metadata.tsv. runs.txt has the CPU seconds, then 1 for each taxon that it selects.

Usage: python run_sccoda.py WARMUP DRAWS FDR
"""

import sys
import time

import anndata
import numpy as np
import pandas as pd
import pertpy

warmup, draws, fdr = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
counts, metadata = (pd.read_csv(name, sep="\t", index_col=0) for name in ("counts.tsv", "metadata.tsv"))
counts.index.name = metadata.index.name = None  # pertpy fails on a named index
model = pertpy.tl.Sccoda()
began = time.process_time()
data = model.load(anndata.AnnData(counts.astype(float), metadata), type="sample_level", covariate_obs=["group"])
data = model.prepare(data, formula="group")
model.run_nuts(data, num_warmup=warmup, num_samples=draws)
np.savetxt("runs.txt", [[time.process_time() - began, *model.credible_effects(data, est_fdr=fdr)]])
