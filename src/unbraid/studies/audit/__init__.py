"""How dependent are these features?"""
