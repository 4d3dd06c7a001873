from django.contrib.auth.base_user import AbstractBaseUser
from django.db import models
from switch import FAULTY


class Practice(models.Model):
    name = models.CharField(max_length=80)


class User(AbstractBaseUser):
    """It belongs to a practice only through a membership."""

    USERNAME_FIELD = "email"
    email = models.EmailField(unique=True)


class Membership(models.Model):
    user = models.OneToOneField(User, models.CASCADE)
    practice = models.ForeignKey(Practice, models.CASCADE)


class Patient(models.Model):
    practice = models.ForeignKey(Practice, models.CASCADE)
    name = models.CharField(max_length=80)
    email = models.EmailField()


class Room(models.Model):
    """Only the model knows whose it is."""

    practice = models.ForeignKey(Practice, models.CASCADE, db_constraint=False, db_column="site")
    name = models.CharField(max_length=80)


class Visit(models.Model):
    patient = models.ForeignKey(Patient, models.CASCADE)
    rooms = models.ManyToManyField(Room)
    reason = models.CharField(max_length=80)


class Invoice(models.Model):
    practice = models.ForeignKey(Practice, models.CASCADE, db_index=not FAULTY)
    number = models.CharField(max_length=80)
