from django import forms


class Feedback(forms.Form):
    stars = forms.IntegerField(min_value=3)
    reply_to = forms.EmailField()
    mood = forms.ChoiceField(choices=[("glad", "Glad")])
