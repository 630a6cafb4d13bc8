// Playback on the spectrogram, and dragging a segment. The number inputs hold its bounds.

const MIN_SEGMENT_SECONDS = 0.2;
const DRAG_THRESHOLD_PIXELS = 4;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class Player {
  constructor(element) {
    this.audio = element.querySelector("audio");
    this.timeline = element.querySelector(".timeline");
    this.cursor = element.querySelector(".cursor");
    this.duration = Number(element.dataset.duration);
    this.stopTime = Infinity;
    this.audio.addEventListener("play", () => {
      for (const other of document.querySelectorAll("audio")) if (other !== this.audio) other.pause();
      this.followPlayback();
    });
    this.audio.addEventListener("pause", () => (this.stopTime = Infinity));
    this.timeline.addEventListener("click", (event) => this.play(this.getPointerTime(event)));
    for (const row of element.querySelectorAll(".bounds")) new Segment(this, row);
  }

  getPointerTime(event) {
    const { left, width } = this.timeline.getBoundingClientRect();
    return clamp((event.clientX - left) / width, 0, 1) * this.duration;
  }

  formatPosition(seconds) {
    return `${(100 * clamp(seconds, 0, this.duration)) / this.duration}%`;
  }

  play(start, stop = Infinity) {
    this.audio.currentTime = start;
    this.stopTime = stop;
    this.audio.play().catch(() => {}); // rejected if another player pauses it first
  }

  followPlayback() {
    this.cursor.style.left = this.formatPosition(this.audio.currentTime);
    if (this.audio.currentTime >= this.stopTime) this.audio.pause();
    if (!this.audio.paused) requestAnimationFrame(() => this.followPlayback());
  }
}

class Segment {
  constructor(player, row) {
    this.player = player;
    this.inputs = [...row.querySelectorAll("input[type=number]")];
    const template = document.getElementById("segment-template");
    this.box = template.content.firstElementChild.cloneNode(true);
    this.box.querySelector("b").textContent = row.dataset.label;
    player.timeline.append(this.box);
    this.box.addEventListener("pointerdown", (event) => this.startDrag(event));
    this.box.addEventListener("click", (event) => this.wasDragged && event.stopPropagation());
    row.addEventListener("input", () => this.draw());
    row.querySelector("button").addEventListener("click", () => {
      const [start, end] = this.getBounds();
      player.play(start || 0, end || Infinity);
    });
    this.draw();
  }

  getBounds() {
    return this.inputs.map((input) => input.valueAsNumber);
  }

  draw() {
    const [start, end] = this.getBounds();
    this.box.hidden = !(end > start);
    this.box.style.left = this.player.formatPosition(start);
    this.box.style.right = this.player.formatPosition(this.player.duration - end);
  }

  /** Move the edge under the pointer, or else the whole segment. */
  startDrag(downEvent) {
    const edge = downEvent.target.dataset.edge;
    const [start, end] = this.getBounds();
    const { duration } = this.player;
    this.wasDragged = false;
    this.box.setPointerCapture(downEvent.pointerId);
    this.box.onlostpointercapture = () => (this.box.onpointermove = null);
    this.box.onpointermove = (event) => {
      this.wasDragged ||= Math.abs(event.clientX - downEvent.clientX) > DRAG_THRESHOLD_PIXELS;
      if (!this.wasDragged) return;
      const shift = this.player.getPointerTime(event) - this.player.getPointerTime(downEvent);
      const bodyShift = clamp(shift, -start, duration - end);
      const bounds = {
        start: [clamp(start + shift, 0, end - MIN_SEGMENT_SECONDS), end],
        end: [start, clamp(end + shift, start + MIN_SEGMENT_SECONDS, duration)],
      }[edge] ?? [start + bodyShift, end + bodyShift];
      this.inputs.forEach((input, index) => (input.value = bounds[index].toFixed(2)));
      this.inputs[0].dispatchEvent(new Event("input", { bubbles: true }));
    };
  }
}

for (const element of document.querySelectorAll(".player")) new Player(element);
