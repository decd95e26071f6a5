"""Tables as people save them, and as spreadsheets may safely open them."""
