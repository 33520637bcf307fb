"""What does a scheme protect?"""
