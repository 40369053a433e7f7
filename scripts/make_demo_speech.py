"""Make the two synthetic corpora in ``data/demo``. Needs the ``espeak-ng`` program (made with 1.51)."""

import io
import subprocess
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import signal

DEMO = Path(__file__).resolve().parents[1] / "data" / "demo"
VOICES = (
    "m1 m2 m3 m4 m5 m6 m7 m8 f1 f2 f3 f4 f5 adam Alicia Andy Annie antonio belinda boris caleb david linda "
    "max Michael pablo paul quincy steph travis"
)
WORDS = {
    "en": "the morning train leaves before seven and my brother will meet you near old bridge we should bring "
    "some bread because weather changes quickly children were playing outside yesterday which house garden "
    "think about another question water through small village every winter people enjoy music together",
    "fr": "le matin train part avant sept heures et mon frère vous attend près du vieux pont nous devons "
    "apporter pain parce que temps change vite les enfants jouaient dehors hier quelle maison jardin penser "
    "une autre question eau petit village chaque hiver gens aiment musique ensemble",
    "es": "la mañana tren sale antes de siete y mi hermano te espera cerca del viejo puente debemos llevar pan "
    "porque tiempo cambia rápido los niños jugaban fuera ayer cuál casa jardín pensar otra pregunta agua "
    "pequeño pueblo cada invierno gente disfruta música juntos",
    "ja": "あさ でんしゃ しちじ まえに でます そして あに ふるい はしの ちかくで まって います ぱんを もって "
    "いきましょう てんき すぐ かわる こどもたち きのう そとで あそんだ どの いえ にわ かんがえる べつの "
    "しつもん みず ちいさな むら まいとし ふゆ ひとびと おんがく いっしょに たのしむ",
    "de": "der Morgen Zug fährt vor sieben und mein Bruder wartet nahe alten Brücke wir sollten Brot mitbringen "
    "weil Wetter schnell wechselt Kinder spielten gestern draußen welches Haus Garten denken andere Frage "
    "Wasser durch kleines Dorf jeden Winter Leute genießen Musik zusammen",
    "it": "la mattina treno parte prima delle sette e mio fratello ti aspetta vicino vecchio ponte dobbiamo "
    "portare pane perché tempo cambia presto bambini giocavano fuori ieri quale casa giardino pensare altra "
    "domanda acqua piccolo paese ogni inverno gente ascolta musica insieme",
    "pt": "a manhã comboio parte antes das sete e meu irmão espera perto da velha ponte devemos levar pão "
    "porque tempo muda depressa crianças brincavam fora ontem qual casa jardim pensar outra pergunta água "
    "pequena aldeia cada inverno pessoas ouvem música juntos",
    "nl": "de ochtend trein vertrekt voor zeven en mijn broer wacht bij oude brug wij moeten brood meenemen "
    "omdat weer snel verandert kinderen speelden gisteren buiten welk huis tuin denken andere vraag water "
    "door klein dorp elke winter mensen genieten muziek samen",
}
PHRASES = ("open-the-door", "call-my-office", "seven-four-nine")


def speak(text: str, voice: str, rng: np.random.Generator) -> np.ndarray:
    """Speech at 8 kHz, at a random pace and pitch, with a pause at each end."""
    settings = ["-v", voice, "-s", str(rng.integers(140, 190)), "-p", str(rng.integers(38, 62))]
    wav = subprocess.run(["espeak-ng", *settings, "--stdout", text], capture_output=True, check=True).stdout
    samples, rate = soundfile.read(io.BytesIO(wav))
    return np.pad(np.trim_zeros(soxr.resample(samples, rate, 8000).round(5)), rng.integers(800, 2400, 2))


def telephone(samples: np.ndarray, snr: float, rng: np.random.Generator) -> np.ndarray:
    """Pass speech and coloured noise through a random telephone band, with a tilt and soft clipping."""
    noise = signal.lfilter([1], [1, -rng.uniform(0, 0.8)], rng.normal(size=len(samples)))
    samples = samples / samples.std() + noise / noise.std() * 10 ** (-snr / 20)
    band = signal.butter(3, [rng.uniform(150, 400), rng.uniform(3000, 3700)], "band", fs=8000, output="sos")
    samples = signal.lfilter([1, rng.uniform(-0.4, 0.4)], [1], signal.sosfilt(band, samples))
    return 0.7 * np.tanh(samples / np.abs(samples).max() * rng.uniform(0.5, 1.5))


def save(path: Path, samples: np.ndarray) -> None:
    """Write Opus at about 12 kbit/s."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, 8000, format="OGG", subtype="OPUS", compression_level=0.975)


def main() -> None:
    """Write every clip, from one seed."""
    rng = np.random.default_rng(0)
    for voice in VOICES.split():
        for language, words in WORDS.items():
            for take in (1, 2):
                text = ", ".join(" ".join(rng.choice(words.split(), rng.integers(3, 9))) for _ in range(2))
                samples = telephone(speak(text, f"{language}+{voice}", rng), rng.uniform(8, 25), rng)
                save(DEMO / "demo-languages" / language / f"{voice.lower()}-{take}.opus", samples)
    for voice in VOICES.split()[:15]:
        for phrase in PHRASES:
            for take in range(1, 7):
                samples = telephone(
                    speak(phrase.replace("-", " "), f"en+{voice}", rng), rng.uniform(15, 30), rng
                )
                save(DEMO / "demo-speakers" / voice.lower() / phrase / f"{take}.opus", samples)


if __name__ == "__main__":
    main()
