"""Teaching at the line. `lineside teach` and the page are two thin fronts to what is here.

subjects.py   what can be taught: the programs of each tool that has a `tightening` check
stretch.py    the curves that a person has chosen, each with whether it would be learned
standing.py   where a program stands, and what to do next
trial.py      how a model has done in shadow
drawing.py    the curves overlaid, and which of them are the oddest
steps.py      all that changes something: strike out, accept, train, try, activate, roll back
later_labels.py  the label under a strike, and the curves that were disowned after a model learned them
from_journal.py  finds the models in force in the journal, after a backup was restored
trainer.py    runs the training package in a process of its own
store.py      writes `data_dir/taught/`, which config/taught_file.py describes
"""
