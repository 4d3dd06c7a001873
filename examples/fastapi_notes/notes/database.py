"""The engine and its sessions."""

import os

from sqlalchemy import create_engine, make_url
from sqlalchemy.orm import sessionmaker

url = make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg")
engine = create_engine(url)
new_session = sessionmaker(engine, expire_on_commit=False)
