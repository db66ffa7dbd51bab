! Finds the joint angles that bring an arm's hand to a goal, by Newton's method on an RBF surrogate
! and its Jacobian. Run train_surrogate.py first.
program newton
  use, intrinsic :: iso_fortran_env, only: real64
  use widrow
  implicit none
  real(real64), parameter :: goal(2) = [0.5_real64, 1.5_real64]
  type(widrow_model) :: arm
  real(real64) :: angles(2), hand(2), miss(2), d(2, 2)
  integer :: step

  call must(arm%load("surrogate.safetensors"))
  angles = 1
  do step = 1, 6
    call must(arm%predict(angles, hand))
    call must(arm%jacobian(angles, d))  ! d(angle, coordinate)
    miss = goal - hand
    print "(a, i0, a, es9.2)", "step ", step, ": miss ", norm2(miss)
    angles = angles + [d(2, 2)*miss(1) - d(2, 1)*miss(2), d(1, 1)*miss(2) - d(1, 2)*miss(1)] &
             /(d(1, 1)*d(2, 2) - d(1, 2)*d(2, 1))
  end do
  hand = [cos(angles(1)) + cos(sum(angles)), sin(angles(1)) + sin(sum(angles))]
  print "(a, 2f8.4, a, 2f8.4)", "angles", angles, " bring the real arm to", hand
  if (.not. norm2(hand - goal) < 1e-3) error stop "the real arm misses the goal"

  call check_bits_against_python()
  call check_against_the_paper()
  call arm%free()

contains

  subroutine must(status)
    integer, intent(in) :: status
    if (status /= WIDROW_OK) error stop widrow_last_error()
  end subroutine

  subroutine check_bits_against_python()
    real(real64) :: x(2, 5), y(2, 5), slopes(2, 2, 5), python_y(2, 5), python_slopes(2, 2, 5)
    integer :: file
    open (newunit=file, file="surrogate.probes", access="stream", status="old")
    read (file) x, python_y, python_slopes
    close (file)
    call must(arm%predict(x, y))
    call must(arm%jacobian(x, slopes))
    if (any(y /= python_y) .or. any(slopes /= python_slopes)) error stop "Python's bits differ"
  end subroutine

  ! The conformance case "RBF interpolation": Abdi 1994, 5.9-5.16.
  subroutine check_against_the_paper()
    real(real64), parameter :: x(1, 7) = reshape([0, 2, 3, 4, 5, 6, 8], [1, 7])
    real(real64), parameter :: y(7) = [1, 1, 2, 3, 2, 1, 1]
    real, parameter :: printed(8) = [2.3029, 1.5415, -0.6794, 7.9252, -0.6794, 1.5415, 2.3029, 0.9286]
    type(widrow_model) :: network
    real(real64) :: found(8)
    call must(network%create('{"model": "RBFNetwork", "centers": "inputs", "sigma": 1}'))
    call must(network%fit(x, y))
    call must(network%get_array("weights", found(1:7)))
    call must(network%predict([1.0_real64], found(8)))
    call network%free()
    if (.not. all(abs(found - printed) < 5e-5)) error stop "the paper's numbers differ"
  end subroutine

end program
