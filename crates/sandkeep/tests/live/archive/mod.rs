//! Archives, and what survives kills, full disks and crowds.

mod docker {
    mod crowd;
    mod faults;
    mod portable;
    mod rightsize;
    mod trust;
}
mod msb;
mod msb_parser;
