"""Without training: how lead-biased is a corpus, and is a model worth training on it?"""
