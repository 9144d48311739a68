"""What people read. Each `*_page.py` builds one view's content from the values of `blocks.py`.

`pages.py` renders that content as HTML, and `cli/terminal.py` prints it. To add a figure to the drift report, edit
`report_page.py` alone.
"""
