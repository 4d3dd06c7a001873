FAULTY = False
