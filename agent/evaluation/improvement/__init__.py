"""Better prompts, learnt from failed sessions and judged on cases that were held out."""
