"""The steps from raw text to sentences, in the order that `trainables.corpus.sentences` takes them.

`markup` finds the prose in HTML and Markdown. `layout` makes paragraphs of lines, after `pages` has removed
what printing added. `boundaries` finds the sentence ends in a paragraph, and `unpunctuated` cuts what has
none.
"""
